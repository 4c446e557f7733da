/* Stands in for ucp_disconnect_nb, which MPICH calls on each connection in MPI_Finalize. Over
 * TCP it waits for the peer's answer, which a peer that has closed its own connections never
 * gives. The job has passed a barrier by then, so no message is in flight, and UCX closes what
 * is left. */
void* __wrap_ucp_disconnect_nb(void) { return 0; }
