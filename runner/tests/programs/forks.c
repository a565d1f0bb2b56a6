/* Forks two children; each of the three processes calls `work` once. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void work(void) { printf("process %d works\n", (int)getpid()); }

int main(void) {
    for (int child = 0; child < 2; child++) {
        if (fork() == 0) {
            work();
            return 0;
        }
    }
    work();
    while (wait(NULL) > 0) {}
    return 0;
}
