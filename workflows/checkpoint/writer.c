/* Writes each field that it is given as a dataset of one file. Every rank has a stretch of its
 * rows. Usage: writer FILE N
 */
#include <hdf5.h>
#include <henson/context.h>
#include <henson/data.h>
#include <stdio.h>
#include <stdlib.h>

/* HDF5 has said by then what went wrong. */
static hid_t checked(hid_t result) {
  if (result < 0) exit(1);
  return result;
}

static void write_field(hid_t file, hsize_t n) {
  int step;
  void* u;
  size_t size, count, stride;
  henson_load_int("step", &step);
  henson_load_array("u", &u, &size, &count, &stride);

  unsigned long long rows = count / n, end;
  MPI_Scan(&rows, &end, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
  hsize_t whole[] = {n, n}, first[] = {end - rows, 0}, own[] = {rows, n};
  hid_t in_file = H5Screate_simple(2, whole, NULL), in_memory = H5Screate_simple(2, own, NULL);
  checked(H5Sselect_hyperslab(in_file, H5S_SELECT_SET, first, NULL, own, NULL));

  char name[32];
  snprintf(name, sizeof name, "step%d", step);
  hid_t field = checked(
      H5Dcreate(file, name, H5T_IEEE_F64LE, in_file, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
  hid_t together = H5Pcreate(H5P_DATASET_XFER);
  H5Pset_dxpl_mpio(together, H5FD_MPIO_COLLECTIVE);
  checked(H5Dwrite(field, H5T_NATIVE_DOUBLE, in_memory, in_file, together, u));
  H5Pclose(together), H5Dclose(field), H5Sclose(in_memory), H5Sclose(in_file);
}

int main(int count, char** words) {
  if (count != 3) return fputs("usage: writer FILE N\n", stderr), 2;
  MPI_Init(&count, &words);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  hid_t file = checked(H5Fcreate(words[1], H5F_ACC_TRUNC, H5P_DEFAULT, access));
  for (; henson_active() && !henson_stop(); henson_yield()) write_field(file, atoi(words[2]));
  H5Pclose(access);
  checked(H5Fclose(file));
  MPI_Finalize();
  return 0;
}
