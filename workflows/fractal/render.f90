! One row of the rectangle from -2.25 - 1.25i to 0.75 + 1.25i. A point is black if it is in the
! set, and else the lighter the longer it takes to escape.
subroutine render(row, width, height, pixels)
  implicit none
  integer, intent(in) :: row, width, height
  character, intent(out) :: pixels(width)
  integer, parameter :: most = 1000
  complex(8) :: c, z
  integer :: column, n

  do column = 1, width
    c = cmplx(-2.25d0 + 3*(column - 0.5d0)/width, 1.25d0 - 2.5d0*(row + 0.5d0)/height, 8)
    z = 0
    do n = 1, most
      z = z*z + c
      if (z%re**2 + z%im**2 > 4) exit
    end do
    pixels(column) = char(merge(0, min(255, 20 + 6*n), n > most))
  end do
end subroutine
