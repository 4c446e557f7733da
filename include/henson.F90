! The module `henson`, for puppets in Fortran. The modules before it are its parts.

! The runtime's saves and loads, which henson/value.h describes.
module henson_runtime
  use, intrinsic :: iso_c_binding
  implicit none

  type, bind(c) :: henson_dimension
    integer(c_size_t) :: extent
    integer(c_ptrdiff_t) :: stride
  end type

  ! The dimensions are in C's order, so Fortran's first one comes last.
  type, bind(c) :: henson_array
    type(c_ptr) :: address
    integer(c_size_t) :: element_size
    integer(c_int) :: kind, rank
    type(henson_dimension) :: dimensions(7)
  end type

  ! henson/field.h describes this.
  type, bind(c) :: henson_field
    integer(c_int) :: dims
    integer(c_int64_t) :: shape(7), stride(7), ghosts(7), start(7), whole(7), block
    real(c_double) :: origin(7), spacing(7)
  end type

  ! What a load returns for an array of several dimensions that is not dense.
  integer(c_int), parameter :: strided = 2

  interface
    ! This has no C binding, so that it gets gfortran's own descriptor of `x`. Only that shows whether
    ! `x` is a temporary.
    subroutine henson_save_fortran(name, length, kind, release, x)
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      integer(c_int), value :: kind, release
      type(*), intent(in), target :: x(..)
    end subroutine
    subroutine henson_save_fortran_field(name, length, kind, release, x, start, whole, block, origin, spacing)
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      integer(c_int), value :: kind, release
      type(*), intent(in), target :: x(..)
      type(*), intent(in) :: start(..)
      type(*), intent(in), optional :: whole(..), block(..), origin(..), spacing(..)
    end subroutine
    integer(c_int) function c_load_layout(name, length, kind, dims, index, address, field) bind(c, name="henson_load_layout")
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      integer(c_int), value :: kind, dims
      integer(c_int64_t), value :: index
      type(c_ptr), intent(out) :: address
      type(henson_field), intent(out) :: field
    end function
    integer(c_int64_t) function c_describe_block(name, length, index, field) bind(c, name="henson_describe_block")
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      integer(c_int64_t), value :: index
      type(henson_field), intent(inout), optional :: field
    end function
    ! `holder` is the address of a variable whose only component is an array pointer.
    subroutine set_strides(holder, array) bind(c, name="henson_set_fortran_strides")
      import
      type(c_ptr), value :: holder
      type(henson_array), intent(in) :: array
    end subroutine
    subroutine c_save_scalar(name, length, kind, word) bind(c, name="henson_save_scalar")
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      integer(c_int), value :: kind
      integer(c_int64_t), value :: word
    end subroutine
    integer(c_int) function c_load_scalar(name, length, kind, word) bind(c, name="henson_load_scalar")
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      integer(c_int), value :: kind
      integer(c_int64_t), intent(out) :: word
    end function
    subroutine c_save_text(name, length, text, text_length) bind(c, name="henson_save_text")
      import
      character(kind=c_char) :: name(*), text(*)
      integer(c_size_t), value :: length, text_length
    end subroutine
    integer(c_int) function c_load_text(name, length, text) bind(c, name="henson_load_text")
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      type(henson_array), intent(out) :: text
    end function
    integer(c_int) function c_load_elements(name, length, kind, rank, array) bind(c, name="henson_load_elements")
      import
      character(kind=c_char) :: name(*)
      integer(c_size_t), value :: length
      integer(c_int), value :: kind, rank
      type(henson_array), intent(out) :: array
    end function
    integer(c_int) function c_active() bind(c, name="henson_active")
      import
    end function
    subroutine fail(message, length) bind(c, name="henson_fail")
      import
      character(kind=c_char) :: message(*)
      integer(c_size_t), value :: length
    end subroutine
  end interface

contains

  ! The same as len_trim, but quicker, since it does not call the library.
  pure integer(c_size_t) function trimmed(name)
    character(*), intent(in) :: name
    trimmed = len(name, c_size_t)
    do while (trimmed > 0)
      if (iachar(name(trimmed:trimmed)) /= 32) exit
      trimmed = trimmed - 1
    end do
  end function

  subroutine refuse(message)
    character(*), intent(in) :: message
    call fail(message, len(message, c_size_t))
  end subroutine

  ! Fails, inside a workflow, because the rank has no such block.
  subroutine refuse_block(name)
    character(*), intent(in) :: name
    if (c_active() /= 0) call refuse("this rank has no such block of `"//trim(name)//"`; they count from 1 to henson_blocks")
  end subroutine

  ! As c_load_elements, for one of the rank's blocks.
  integer(c_int) function load_block(name, kind, bytes, rank, block, array)
    character(*), intent(in) :: name
    integer, intent(in) :: kind, bytes, rank, block
    type(henson_array), intent(out) :: array
    type(henson_field) :: field
    load_block = 0
    if (block >= 1) load_block = strided*c_load_layout(name, trimmed(name), kind, rank, block - 1_c_int64_t, array%address, field)
    if (load_block == 0) then
      call refuse_block(name)
    else
      array%element_size = bytes
      array%rank = rank
      array%dimensions%extent = field%shape
      array%dimensions%stride = field%stride*bytes
    end if
  end function

end module

! The build generates this file. It defines the codes of the types, and the module `henson_numbers`.
#include "henson/element_types.inc"

module henson
  use henson_runtime
  use henson_numbers
  implicit none
  private

  public :: henson_active, henson_yield, henson_stop, henson_save, henson_load
  public :: henson_blocks, henson_place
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

  ! The number of this rank's blocks of a field. An array is one block.
  integer function henson_blocks(name)
    character(*), intent(in) :: name
    henson_blocks = int(c_describe_block(name, trimmed(name), -1_c_int64_t))
  end function

  ! The place of this rank's only block, or of that one of its blocks. `whole` is 0 where it is not known.
  subroutine henson_place(name, start, whole, block, origin, spacing)
    character(*), intent(in) :: name
    integer, intent(inout), optional :: start(:), whole(:)
    integer, intent(in), optional :: block
    real(c_double), intent(inout), optional :: origin(:), spacing(:)
    type(henson_field) :: field
    integer(c_int64_t) :: index
    integer :: n
    if (.not. henson_active()) return
    index = -1
    if (present(block)) then
      n = henson_blocks(name)
      if (block < 1 .or. block > n) call refuse_block(name)
      index = block - 1
    end if
    index = c_describe_block(name, trimmed(name), index, field)
    n = field%dims
    if (present(start)) call expect_entries(size(start))
    if (present(whole)) call expect_entries(size(whole))
    if (present(origin)) call expect_entries(size(origin))
    if (present(spacing)) call expect_entries(size(spacing))
    if (any(abs([field%start, field%whole]) >= huge(n))) call refuse("the place of `"//trim(name)//"` does not fit in an integer")
    if (present(start)) start = int(field%start(n:1:-1)) + 1
    if (present(whole)) whole = int(field%whole(n:1:-1))
    if (present(origin)) origin = field%origin(n:1:-1)
    if (present(spacing)) spacing = field%spacing(n:1:-1)
  contains
    subroutine expect_entries(count)
      integer, intent(in) :: count
      if (count /= n) call refuse("`"//trim(name)//"` has "//achar(48 + n)//" dimensions, and each list of its place as many entries")
    end subroutine
  end subroutine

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
    call c_save_scalar(name, trimmed(name), HENSON_BOOL, merge(1_c_int64_t, 0_c_int64_t, x))
  end subroutine

  subroutine load_logical(name, x)
    character(*), intent(in) :: name
    logical, intent(inout) :: x
    integer(c_int64_t) :: word
    if (c_load_scalar(name, trimmed(name), HENSON_BOOL, word) /= 0) x = word /= 0
  end subroutine

  subroutine save_pointer(name, x)
    character(*), intent(in) :: name
    type(c_ptr), intent(in) :: x
    call c_save_scalar(name, trimmed(name), HENSON_PTR, transfer(x, 0_c_int64_t))
  end subroutine

  subroutine load_pointer(name, x)
    character(*), intent(in) :: name
    type(c_ptr), intent(inout) :: x
    integer(c_int64_t) :: word
    if (c_load_scalar(name, trimmed(name), HENSON_PTR, word) /= 0) x = transfer(word, x)
  end subroutine

  subroutine save_text(name, x)
    character(*), intent(in) :: name
    character(*), intent(in) :: x
    call c_save_text(name, trimmed(name), x, trimmed(x))
  end subroutine

  subroutine load_text(name, x)
    character(*), intent(in) :: name
    character(*), intent(inout) :: x
    character(kind=c_char), pointer :: letters(:)
    type(henson_array) :: text
    integer(c_size_t) :: length, i
    if (c_load_text(name, trimmed(name), text) == 0) return
    length = text%dimensions(1)%extent
    if (length > len(x)) call refuse("the string `"//trim(name)//"` is longer than the variable that loads it")
    call c_f_pointer(text%address, letters, [length])
    x = ""
    do i = 1, length
      x(i:i) = letters(i)
    end do
  end subroutine

end module
