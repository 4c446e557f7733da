/* Writes each field that it is given as a dataset of one file. Every rank has a slab of it.
 * Usage: writer FILE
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

static void write_field(hid_t file) {
  int step;
  double* u = NULL;
  struct henson_field slab = {0};
  henson_load_int("step", &step);
  if (!henson_load_field("u", 0, &u, &slab))
    fputs("writer: every rank needs a row\n", stderr), exit(1);

  hsize_t whole[] = {slab.whole[0], slab.whole[1]}, first[] = {slab.start[0], slab.start[1]};
  hsize_t own[] = {slab.shape[0], slab.shape[1]};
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
  if (count != 2) return fputs("usage: writer FILE\n", stderr), 2;
  MPI_Init(&count, &words);
  hid_t access = H5Pcreate(H5P_FILE_ACCESS);
  H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
  hid_t file = checked(H5Fcreate(words[1], H5F_ACC_TRUNC, H5P_DEFAULT, access));
  for (; henson_active() && !henson_stop(); henson_yield()) write_field(file);
  H5Pclose(access);
  checked(H5Fclose(file));
  MPI_Finalize();
  return 0;
}
