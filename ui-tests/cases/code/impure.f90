integer function saves()
  integer, save :: calls = 0
  calls = calls + 1
  saves = calls
end function

real(8) function shares()
  real(8) :: x
  common /block/ x
  call random_number(x)
  shares = x
end function

subroutine writes()
  open (10, file="out")
end subroutine
