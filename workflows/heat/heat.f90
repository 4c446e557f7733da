! The heat equation u_t = u_xx + u_yy on the unit square, held at 0 on its edges.
! Explicit finite differences on n x n inner points, cut into one block for each rank.
!
! Usage: heat N STEPS
program heat
  use mpi_f08
  use henson
  implicit none
  real(8), parameter :: pi = acos(-1d0)
  real(8), allocatable, target :: u(:, :)
  real(8) :: h, total
  integer :: n, steps, step, rank, ranks, blocks(2) = 0, place(2), first(2), m(2), i, j, status
  integer :: west, east, south, north
  character(32) :: words(2)
  type(MPI_Comm) :: grid

  call get_command_argument(1, words(1))
  call get_command_argument(2, words(2))
  read (words, *, iostat=status) n, steps
  if (status /= 0) error stop "usage: heat N STEPS"
  call MPI_Init()
  call MPI_Comm_size(MPI_COMM_WORLD, ranks)
  call MPI_Dims_create(ranks, 2, blocks)
  if (any(n < blocks)) error stop "heat: every rank needs a point"
  call MPI_Cart_create(MPI_COMM_WORLD, 2, blocks, [.false., .false.], .false., grid)
  call MPI_Comm_rank(grid, rank)
  call MPI_Cart_coords(grid, rank, 2, place)
  call MPI_Cart_shift(grid, 0, 1, west, east)
  call MPI_Cart_shift(grid, 1, 1, south, north)
  first = place*n/blocks
  m = (place + 1)*n/blocks - first
  h = 1d0/(n + 1)

  ! The ghost points round the block hold a neighbour's values, or the cold edge.
  allocate (u(0:m(1) + 1, 0:m(2) + 1), source=0d0)
  do concurrent(j=1:m(2), i=1:m(1))
    associate (x => pi*(first(1) + i)*h, y => pi*(first(2) + j)*h)
      u(i, j) = sin(x)*sin(y) + 0.5d0*sin(3*x)*sin(2*y)
    end associate
  end do

  associate (nx => m(1), ny => m(2))
    do step = 1, steps
      call shift(u(1, :), west, u(nx + 1, :), east)
      call shift(u(nx, :), east, u(0, :), west)
      call shift(u(:, 1), south, u(:, ny + 1), north)
      call shift(u(:, ny), north, u(:, 0), south)
      u(1:nx, 1:ny) = 0.2d0*(u(1:nx, 1:ny) + u(:nx - 1, 1:ny) + u(2:, 1:ny) + u(1:nx, :ny - 1) + u(1:nx, 2:))

      call henson_save("step", step)
      call henson_save("time", step*0.2d0*h*h)
      call henson_save("u", u(1:nx, 1:ny), start=first + 1)
      call henson_yield()
      if (henson_stop()) exit
    end do
    call MPI_Reduce(sum(u(1:nx, 1:ny))*h*h, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, grid)
  end associate
  if (rank == 0) print '(a, i0, a, f11.9)', "solver: after ", min(step, steps), " steps, heat ", total
  call MPI_Finalize()

contains

  subroutine shift(edge, to, ghosts, from)
    real(8), contiguous :: edge(:), ghosts(:)
    integer, intent(in) :: to, from
    call MPI_Sendrecv(edge, size(edge), MPI_DOUBLE_PRECISION, to, 0, &
                      ghosts, size(ghosts), MPI_DOUBLE_PRECISION, from, 0, grid, MPI_STATUS_IGNORE)
  end subroutine

end program
