program api
  use henson
  real, target, save :: c(2) = 1.5
  call henson_save('c', c)
  call henson_yield()
end program
