! The module `henson`, for puppets in Fortran. The modules before it are its parts.

! The runtime's one save and one load, as henson/value.h declares them.
module henson_runtime
  use, intrinsic :: iso_c_binding
  implicit none

  integer(c_int), parameter :: unknown = 0, bool = 1, i32 = 3, i64 = 4, f32 = 8, f64 = 9, ptr = 10, str = 11

  type, bind(c) :: raw_value
    integer(c_int) :: kind = unknown, rank = 0
    integer(c_int64_t) :: bits = 0
    integer(c_size_t) :: size = 0, count = 0, stride = 0
    type(c_ptr) :: shape = c_null_ptr
  end type

  interface
    subroutine save_value(name, length, raw, copy) bind(c, name="henson_save_value")
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      type(raw_value), intent(in) :: raw
      integer(c_int), value :: copy
    end subroutine
    integer(c_int) function load_value(name, length, raw) bind(c, name="henson_load_value")
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      type(raw_value), intent(inout) :: raw
    end function
    subroutine fail(message, length) bind(c, name="henson_fail")
      import
      character(kind=c_char) :: message(*)
      integer(c_size_t), value :: length
    end subroutine
  end interface

contains

  ! As len_trim, without a call into the library.
  pure integer(c_size_t) function trimmed(name)
    character(*), intent(in) :: name
    trimmed = len(name, c_size_t)
    do while (trimmed > 0)
      if (iachar(name(trimmed:trimmed)) /= 32) exit
      trimmed = trimmed - 1
    end do
  end function

  subroutine store(name, raw, copy)
    character(*), intent(in) :: name
    type(raw_value), intent(in) :: raw
    logical, intent(in) :: copy
    call save_value(name, trimmed(name), raw, merge(1, 0, copy))
  end subroutine

  logical function fetch(name, raw)
    character(*), intent(in) :: name
    type(raw_value), intent(inout) :: raw
    fetch = load_value(name, trimmed(name), raw) /= 0
  end function

  subroutine refuse(message)
    character(*), intent(in) :: message
    call fail(message, len(message, c_size_t))
  end subroutine

  pure integer(c_int64_t) function address(pointer)
    type(c_ptr), intent(in) :: pointer
    address = transfer(pointer, address)
  end function

end module

#define NUMBERS henson_int32
#define ELEMENT integer(c_int32_t)
#define CODE i32
#include "henson/numbers.inc"

#define NUMBERS henson_int64
#define ELEMENT integer(c_int64_t)
#define CODE i64
#include "henson/numbers.inc"

#define NUMBERS henson_real32
#define ELEMENT real(c_float)
#define CODE f32
#include "henson/numbers.inc"

#define NUMBERS henson_real64
#define ELEMENT real(c_double)
#define CODE f64
#include "henson/numbers.inc"

module henson
  use henson_runtime
  use henson_int32
  use henson_int64
  use henson_real32
  use henson_real64
  implicit none
  private

  public :: henson_active, henson_yield, henson_stop, henson_save, henson_load
  public :: henson_exists, henson_create_queue, henson_queue_empty
  public :: henson_get_world, henson_get_intercomm, henson_get_intracomm

  interface henson_save
    module procedure save_logical, save_text, save_pointer
  end interface

  interface henson_load
    module procedure load_logical, load_text, load_pointer
  end interface

  interface
    subroutine henson_yield() bind(c)
    end subroutine
    integer(c_int) function c_active() bind(c, name="henson_active")
      import
    end function
    integer(c_int) function c_stop() bind(c, name="henson_stop")
      import
    end function
    integer(c_int) function c_exists(name) bind(c, name="henson_exists")
      import
      character(kind=c_char) :: name(*)
    end function
    subroutine c_create_queue(name) bind(c, name="henson_create_queue")
      import
      character(kind=c_char) :: name(*)
    end subroutine
    integer(c_int) function c_queue_empty(name) bind(c, name="henson_queue_empty")
      import
      character(kind=c_char) :: name(*)
    end function
    integer(c_int) function c_comm(group, merged) bind(c, name="henson_fortran_comm")
      import
      character(kind=c_char), optional :: group(*)
      integer(c_int), value :: merged
    end function
  end interface

contains

  logical function henson_active()
    henson_active = c_active() /= 0
  end function

  logical function henson_stop()
    henson_stop = c_stop() /= 0
  end function

  logical function henson_exists(name)
    character(*), intent(in) :: name
    henson_exists = c_exists(trim(name)//c_null_char) /= 0
  end function

  subroutine henson_create_queue(name)
    character(*), intent(in) :: name
    call c_create_queue(trim(name)//c_null_char)
  end subroutine

  logical function henson_queue_empty(name)
    character(*), intent(in) :: name
    henson_queue_empty = c_queue_empty(trim(name)//c_null_char) /= 0
  end function

  ! These three give integer handles; with mpi_f08, assign one to a communicator's MPI_VAL.
  integer function henson_get_world()
    henson_get_world = c_comm(merged=0)
  end function

  integer function henson_get_intercomm(group)
    character(*), intent(in) :: group
    henson_get_intercomm = c_comm(trim(group)//c_null_char, 0)
  end function

  integer function henson_get_intracomm(group)
    character(*), intent(in) :: group
    henson_get_intracomm = c_comm(trim(group)//c_null_char, 1)
  end function

  subroutine save_logical(name, x)
    character(*), intent(in) :: name
    logical, intent(in) :: x
    call store(name, raw_value(kind=bool, bits=merge(1, 0, x)), .false.)
  end subroutine

  subroutine load_logical(name, x)
    character(*), intent(in) :: name
    logical, intent(inout) :: x
    type(raw_value) :: raw
    raw = raw_value(kind=bool)
    if (fetch(name, raw)) x = raw%bits /= 0
  end subroutine

  subroutine save_pointer(name, x)
    character(*), intent(in) :: name
    type(c_ptr), intent(in) :: x
    call store(name, raw_value(kind=ptr, bits=address(x)), .false.)
  end subroutine

  subroutine load_pointer(name, x)
    character(*), intent(in) :: name
    type(c_ptr), intent(inout) :: x
    type(raw_value) :: raw
    raw = raw_value(kind=ptr)
    if (fetch(name, raw)) x = transfer(raw%bits, x)
  end subroutine

  subroutine save_text(name, x)
    character(*), intent(in) :: name
    character(*), intent(in), target :: x
    call store(name, raw_value(kind=str, bits=address(c_loc(x)), count=trimmed(x)), .true.)
  end subroutine

  subroutine load_text(name, x)
    character(*), intent(in) :: name
    character(*), intent(inout) :: x
    character(kind=c_char), pointer :: letters(:)
    type(raw_value) :: raw
    integer(c_size_t) :: i
    raw = raw_value(kind=str)
    if (.not. fetch(name, raw)) return
    if (raw%count > len(x)) call refuse("the string `"//trim(name)//"` is longer than the variable that loads it")
    call c_f_pointer(transfer(raw%bits, c_null_ptr), letters, [raw%count])
    x = ""
    do i = 1, raw%count
      x(i:i) = letters(i)
    end do
  end subroutine

end module
