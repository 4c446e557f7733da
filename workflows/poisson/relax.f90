! One Jacobi update of a row, from the three rows around it. Returns the largest change.
real(8) function relax(row, n, around, next)
  implicit none
  integer, intent(in) :: row, n
  real(8), intent(in) :: around(n, 3)
  real(8), intent(out) :: next(n)
  real(8), parameter :: pi = acos(-1d0)
  real(8) :: h
  integer :: i

  h = 1d0/(n + 1)
  next = around(:, 1) + around(:, 3) + eoshift(around(:, 2), 1) + eoshift(around(:, 2), -1)
  next = (next + [(2*(pi*h)**2*sin(pi*i*h)*sin(pi*row*h), i=1, n)])/4
  relax = maxval(abs(next - around(:, 2)))
end function
