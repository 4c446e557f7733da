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

! Stores a matrix by tiles, with each row of tiles together.
subroutine cut(tiles, b, whole, a)
  implicit none
  integer, intent(in) :: tiles, b
  real(8), intent(in) :: whole(b, tiles, b, tiles)
  real(8), intent(out) :: a(b, b, tiles, tiles)
  integer :: i, j
  do concurrent(i=1:tiles, j=1:tiles)
    a(:, :, j, i) = whole(:, i, :, j)
  end do
end subroutine

! Compares a factor with the same one by tiles. Both have the matrix itself above the diagonal.
subroutine compare(tiles, b, whole, a, difference, log_determinant)
  implicit none
  integer, intent(in) :: tiles, b
  real(8), intent(in) :: whole(b, tiles, b, tiles), a(b, b, tiles, tiles)
  real(8), intent(out) :: difference, log_determinant
  integer :: i, j
  difference = 0
  log_determinant = 0
  do i = 1, tiles
    do j = 1, tiles
      difference = max(difference, maxval(abs(a(:, :, j, i) - whole(:, i, :, j))))
    end do
    do j = 1, b
      log_determinant = log_determinant + 2*log(a(j, j, i, i))
    end do
  end do
end subroutine
