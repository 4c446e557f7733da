program api
  use henson
  implicit none
  real(8), target :: x(16) = 0, u(4, 4) = 0
  real(8), pointer :: loaded(:), cells(:, :)
  real(8) :: time, delta
  integer :: passes, t, step
  integer(8) :: start, finish
  character(16) :: word

  call get_command_argument(1, word)
  read (word, *) passes
  call get_command_argument(2, word)
  call system_clock(start)
  do t = 1, passes
    if (word(1:1) == "1") then
      call henson_save("step", t)
      call henson_save("time", real(t, 8))
      call henson_save("delta", 1d0)
      call henson_save("density", x)
      call henson_load("step", step)
      call henson_load("time", time)
      call henson_load("delta", delta)
      call henson_load("density", loaded)
    else if (word(1:1) == "2") then
      call henson_save("u", u(2:3, 2:3), start=[3, 3])
      call henson_load("u", cells)
    end if
    call henson_yield()
  end do
  call system_clock(finish)
  print "(f12.3)", real(finish - start, 8)/passes
end program
