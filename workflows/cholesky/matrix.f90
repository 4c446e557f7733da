! The covariance of a chain in which each value is 0.9 times the last, plus noise.
! Its determinant is (1 - 0.9**2)**(n - 1).
subroutine covariance(n, whole)
  implicit none
  integer, intent(in) :: n
  real(8), intent(out) :: whole(n, n)
  integer :: i, j
  do concurrent(j=1:n, i=1:n)
    whole(i, j) = 0.9d0**abs(i - j)
  end do
end subroutine

! Compares two factors. Both have the matrix itself above the diagonal.
subroutine compare(whole, a, difference, log_determinant)
  implicit none
  real(8), intent(in) :: whole(:, :), a(:, :)
  real(8), intent(out) :: difference, log_determinant
  integer :: i
  difference = maxval(abs(a - whole))
  log_determinant = 2*sum([(log(a(i, i)), i=1, size(a, 1))])
end subroutine
