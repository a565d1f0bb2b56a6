/* Passes a token round all ranks. `ring crash R` and `ring exit R` make rank R die first; `ring hang` never ends. */
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int pass_token(int rank, int size) {
    int token = 0;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &token, 1, MPI_INT, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return token;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    printf("rank %d of %d got %d\n", rank, size, pass_token(rank, size));
    fflush(stdout);
    if (argc == 2) pause();
    if (argc == 3 && atoi(argv[2]) == rank) {
        if (strcmp(argv[1], "crash") == 0) raise(SIGSEGV);
        exit(3);
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
