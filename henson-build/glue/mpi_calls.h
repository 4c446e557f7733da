/* What the wrappers around MPI, in C and in Fortran, tell the runtime. */
C_LINKAGE char henson_mpi_is_finalised;
C_LINKAGE void henson_mpi_abort(int code);
C_LINKAGE char henson_mpi_enter_fortran(const char* name, uint64_t kind, int comm, int source,
                                        int destination);
C_LINKAGE char henson_mpi_enter_wait(const char* name, uint64_t kind, void* requests, int count,
                                     size_t size);
C_LINKAGE void henson_mpi_leave(void* request, size_t size);
C_LINKAGE void henson_mpi_made(int kind, int handle, char is_own_code);
C_LINKAGE char henson_mpi_freeing(int kind, int handle);
