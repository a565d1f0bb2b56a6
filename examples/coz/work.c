/* Two seconds of rounds, each of which ends at a progress point. */
#include <coz.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

int main(void) {
    for (double end = now() + 2; now() < end;) {
        for (volatile long i = 0; i < 200000; i++) {}
        COZ_PROGRESS_NAMED("round");
    }
}
