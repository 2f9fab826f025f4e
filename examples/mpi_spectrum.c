/* Finds the frequency of a tone in a signal that is spread over all ranks.

   mpicc mpi_spectrum.c -ltilewright_mpi -ltilewright -lm && mpirun -n 3 ./a.out */
#include <complex.h>
#include <stdio.h>
#include <stdlib.h>
#include <tilewright/c/mpi.h>

static void check(tw_status status) {
  if (status == TW_OK) return;
  /* Every rank gets the same error, so all can leave in good order. */
  fprintf(stderr, "%s\n", tw_last_error());
  MPI_Finalize();
  exit(1);
}

int main(int argc, char** argv) {
  const int64_t length = 1000000, tone = 765432;
  const double pi = 3.141592653589793;
  MPI_Init(&argc, &argv);

  tw_mpi_fft_plan* plan = NULL;
  tw_mpi_fft_info info;
  check(tw_mpi_fft_plan_create(MPI_COMM_WORLD, TW_C128, 1, &length, NULL, &plan));
  check(tw_mpi_fft_plan_info(plan, &info));

  double complex* block = malloc(info.input.count * sizeof *block);
  for (int64_t i = 0; block != NULL && i < info.input.count; ++i) {
    block[i] = cexp(2 * pi * I * (double)((info.input.first + i) * tone % length) / (double)length);
  }
  check(tw_mpi_fft_plan_run(plan, block, block));

  int64_t peak = -1;
  for (int64_t i = 0; i < info.output.count; ++i) {
    if (cabs(block[i]) > 1) peak = info.output.first + i;
  }
  if (peak >= 0) printf("the tone is at bin %lld\n", (long long)peak);
  MPI_Allreduce(MPI_IN_PLACE, &peak, 1, MPI_INT64_T, MPI_MAX, MPI_COMM_WORLD);

  free(block);
  tw_mpi_fft_plan_destroy(plan);
  MPI_Finalize();
  return peak == tone ? 0 : 1;
}
