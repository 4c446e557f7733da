! Heat spreads from the middle of a rod. Usage: simulation CELLS STEPS
program simulation
  use henson
  implicit none
  real(8), allocatable, target :: u(:)
  character(32) :: text
  integer :: cells, steps, step

  call get_command_argument(1, text)
  read (text, *) cells
  call get_command_argument(2, text)
  read (text, *) steps
  if (cells < 1) error stop "usage: simulation CELLS STEPS"
  allocate (u(cells), source=0d0)
  u(cells/2 + 1) = 1
  do step = 1, steps
    u(2:cells - 1) = 0.25d0*u(:cells - 2) + 0.5d0*u(2:cells - 1) + 0.25d0*u(3:)
    ! Name the data, which is not copied, and let the workflow have its turn.
    call henson_save("step", step)
    call henson_save("u", u)
    call henson_yield()
    if (henson_stop()) exit
  end do
end program
