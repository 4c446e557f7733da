! Diffusion with decay on a ring of cells, one ring to a rank. It runs until it is told to stop.
!
! Usage: sim CELLS
program sim
  use henson
  implicit none
  real(8), parameter :: pi = acos(-1d0)
  real(8), allocatable, target :: field(:)
  character(32) :: text
  integer :: cells, t, i

  call get_command_argument(1, text)
  read (text, *) cells
  field = [(sin(2*pi*(i - 0.25d0)/cells), i=1, cells)]
  do t = 0, 1000
    call henson_save("t", t)
    call henson_save("field", field)
    call henson_yield()
    if (henson_stop()) exit
    field(:) = 0.8d0*(0.5d0*field + 0.25d0*(cshift(field, 1) + cshift(field, -1)))
  end do
end program
