#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int counter;
double scale = 2;
double elsewhere(double);

__attribute__((noinline)) static int helper(void) { return ++counter; }
static int plain(void) { return 1; }
int (*const table[])(void) = {plain, helper};

int counts(void) { return helper() + 1; }
int dispatches(int k) { return table[k](); }
double scales(double x) { return x * scale; }
int draws(void) { return rand(); }
int opens(void) { return fopen("data", "r") != NULL; }
int synchronises(void) { return MPI_Barrier(MPI_COMM_WORLD); }
double delegates(double x) { return elsewhere(sqrt(x)); }
