/* Runs a LAMMPS script in stretches, and lends the atoms' velocities after each.
 * Usage: md SCRIPT STRETCHES
 */
#include <henson/context.h>
#include <henson/data.h>
#include <lammps/library.h>
#include <stdio.h>
#include <stdlib.h>

int main(int count, char** words) {
  if (count != 3) return fputs("usage: md SCRIPT STRETCHES\n", stderr), 2;
  MPI_Init(&count, &words);
  int rank;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);

  /* LAMMPS takes MPI_COMM_WORLD, which in a workflow is this puppet's group. */
  char* options[] = {words[0], "-screen", "none", "-log", "none", "-nocite"};
  void* lammps = lammps_open_no_mpi(sizeof options / sizeof *options, options, NULL);
  lammps_file(lammps, words[1]);

  for (int stretch = 0; stretch < atoi(words[2]) && !henson_stop(); ++stretch) {
    lammps_command(lammps, "run 50");
    int step = lammps_get_thermo(lammps, "step");
    double potential = lammps_get_thermo(lammps, "pe"), kinetic = lammps_get_thermo(lammps, "ke");
    if (rank == 0) printf("lammps %d: potential %.17g kinetic %.17g\n", step, potential, kinetic);

    int atoms = lammps_extract_setting(lammps, "nlocal");
    double** velocities = lammps_extract_atom(lammps, "v");
    henson_save_int("step", step);
    henson_save_array("v", atoms ? velocities[0] : NULL, sizeof(double), 3 * atoms, sizeof(double));
    henson_yield();
  }
  lammps_close(lammps);
  MPI_Finalize();
  return 0;
}
