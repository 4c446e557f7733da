! Throws a ball at 30 m/s through air, and writes to its log how far it flies.
program flight
  implicit none
  double precision, parameter :: dt = 1d-4, speed = 30, gravity(2) = [0d0, -9.81d0]
  double precision :: angle, drag, x(2), before(2), v(2), half(2)
  character(64) :: word

  call get_command_argument(1, word)
  read (word, *) angle
  call get_command_argument(2, word)
  read (word, *) drag

  angle = angle*acos(-1d0)/180
  x = 0
  v = speed*[cos(angle), sin(angle)]
  do
    before = x
    half = v + dt/2*(gravity - drag*norm2(v)*v)
    x = x + dt*half
    v = v + dt*(gravity - drag*norm2(half)*half)
    if (x(2) < 0) exit
  end do

  open (10, file='flight.log')
  write (10, '(a, d22.14)') ' DISTANCE (M) =', before(1) + (x(1) - before(1))*before(2)/(before(2) - x(2))
  close (10)
end program flight
