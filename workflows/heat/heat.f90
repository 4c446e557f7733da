! The heat equation u_t = u_xx + u_yy on the unit square, held at 0 on its edges.
! Explicit finite differences on n x n inner points; each rank has a band of rows.
!
! Usage: heat N STEPS
program heat
  use mpi_f08
  use henson
  implicit none
  real(8), parameter :: pi = acos(-1d0)
  real(8), allocatable, target :: u(:, :)
  real(8), allocatable :: next(:, :)
  real(8) :: h, dt, total
  integer :: n, steps, step, rank, ranks, first, rows, i, j

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  n = argument(1)
  steps = argument(2)
  if (n < ranks) error stop "heat: every rank needs a row"
  h = 1d0/(n + 1)
  dt = 0.2d0*h*h
  first = rank*n/ranks
  rows = (rank + 1)*n/ranks - first

  ! Rows 0 and rows + 1 are the halo: a neighbour's row, or the cold edge.
  allocate (u(n, 0:rows + 1), next(n, rows), source=0d0)
  do concurrent(j=1:rows, i=1:n)
    u(i, j) = sin(pi*i*h)*sin(pi*(first + j)*h) + 0.5d0*sin(3*pi*i*h)*sin(2*pi*(first + j)*h)
  end do

  do step = 1, steps
    call exchange_halo()
    next = u(:, 0:rows - 1) + u(:, 2:rows + 1) - 4*u(:, 1:rows)
    next(2:, :) = next(2:, :) + u(:n - 1, 1:rows)
    next(:n - 1, :) = next(:n - 1, :) + u(2:, 1:rows)
    u(:, 1:rows) = u(:, 1:rows) + dt/(h*h)*next

    call henson_save("step", step)
    call henson_save("time", step*dt)
    call henson_save("u", u(:, 1:rows))
    call henson_yield()
    if (henson_stop()) exit
  end do

  total = sum(u(:, 1:rows))*h*h
  call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
  if (rank == 0) print '(a, i0, a, f11.9)', "solver: after ", min(step, steps), " steps, heat ", total
  call MPI_Finalize()

contains

  integer function argument(position)
    integer, intent(in) :: position
    character(32) :: text
    integer :: status
    call get_command_argument(position, text)
    read (text, *, iostat=status) argument
    if (status /= 0) error stop "usage: heat N STEPS"
  end function

  subroutine exchange_halo()
    integer :: below, above
    below = merge(rank - 1, MPI_PROC_NULL, rank > 0)
    above = merge(rank + 1, MPI_PROC_NULL, rank < ranks - 1)
    call MPI_Sendrecv(u(:, 1), n, MPI_DOUBLE_PRECISION, below, 0, &
                      u(:, rows + 1), n, MPI_DOUBLE_PRECISION, above, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Sendrecv(u(:, rows), n, MPI_DOUBLE_PRECISION, above, 1, &
                      u(:, 0), n, MPI_DOUBLE_PRECISION, below, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  end subroutine

end program
