! The root mean square distance of the heat from the middle, in cells.
real(8) function rms_distance(u, n)
  implicit none
  integer, intent(in) :: n
  real(8), intent(in) :: u(n)
  integer :: i

  rms_distance = sqrt(sum([(u(i)*real(i - 1 - n/2, 8)**2, i=1, n)]))
end function
