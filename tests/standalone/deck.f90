! Reads a namelist from its input, counts in a saved variable, and leaves a unit open.
program deck
  use henson
  implicit none
  integer :: cells = 1, calls = 0
  namelist /run/ cells
  read (*, nml=run)
  calls = calls + 1
  call henson_yield()
  write (12, *) cells, calls
  print *, cells**2
end program
