/* Stands in for ucp_disconnect_nb, which MPICH calls on each connection in MPI_Finalize. Over TCP
   that waits for the peer's answer, and a peer that has closed its own connections never gives it.
   The job has passed a barrier by then, so nothing is on its way, and UCX closes what is left. */
void* __wrap_ucp_disconnect_nb(void) { return 0; }
