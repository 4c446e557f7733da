module grids
contains
  subroutine smooth(x)
    real(8), intent(inout) :: x(:, :)
    x = x/2
  end subroutine
  real function single(n)
    integer(8), intent(in) :: n
    single = real(n)
  end function
end module
