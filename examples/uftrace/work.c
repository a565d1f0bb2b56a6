/* A recursion in a thread, in a forked child and in the main thread. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static int fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }

static void *worker(void *unused) {
    fib(5);
    return unused;
}

static void child(void) { fib(3); }

int main(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
    if (fork() == 0) {
        child();
        return 0;
    }
    wait(NULL);
    return fib(10) != 55;
}
