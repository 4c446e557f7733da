! The module NUMBERS, with henson_save and henson_load for one type. element_types.inc includes this
! file once for each type, with its Fortran name as ELEMENT, its size as BYTES and its code as CODE.
module NUMBERS
  use henson_runtime
  implicit none
  private
  public :: henson_save, henson_load

  interface henson_save
    module procedure save_any, save_field
  end interface

  interface henson_load
    module procedure load_scalar, point1, point2, point3, point4, point5, point6, point7
    module procedure block1, block2, block3, block4, block5, block6, block7
    module procedure copy1, copy2, copy3, copy4, copy5, copy6, copy7
  end interface

contains

  subroutine save_any(name, x)
    character(*), intent(in) :: name
    ELEMENT, intent(in), target :: x(..)
    call henson_save_fortran(name, trimmed(name), CODE, __GNUC__, x)
  end subroutine

  ! The lists may have integers or real numbers of either kind. The runtime checks that.
  subroutine save_field(name, x, start, whole, block, origin, spacing)
    character(*), intent(in) :: name
    ELEMENT, intent(in), target :: x(..)
    type(*), intent(in) :: start(..)
    type(*), intent(in), optional :: whole(..), block(..), origin(..), spacing(..)
    call henson_save_fortran_field(name, trimmed(name), CODE, __GNUC__, x, start, whole, block, origin, spacing)
  end subroutine

  subroutine load_scalar(name, x)
    character(*), intent(in) :: name
    ELEMENT, intent(inout) :: x
    ! The source of `transfer` must be as long as any element, though a scalar fits in the first word.
    integer(c_int64_t) :: words(2)
    if (c_load_scalar(name, trimmed(name), CODE, words(1)) /= 0) x = transfer(words, x)
  end subroutine

  ! An array of any rank loads with rank 1, as its elements in order.
  subroutine point1(name, x)
    character(*), intent(in) :: name
    ELEMENT, pointer, intent(inout) :: x(:)
    ELEMENT, pointer :: span(:)
    type(henson_array) :: array
    integer(c_size_t) :: extent, stride, step
    if (c_load_elements(name, trimmed(name), CODE, 1, array) == 0) return
    extent = array%dimensions(1)%extent
    stride = array%dimensions(1)%stride
    if (extent <= 1) stride = BYTES
    step = stride/BYTES
    if (step < 1 .or. step*BYTES /= stride) call refuse("`"//trim(name)//"` has a stride that Fortran cannot follow")
    call c_f_pointer(array%address, span, [max(0_c_size_t, (extent - 1)*step + 1)])
    x => span(::step)
  end subroutine

  ! Each of these loads with FIND, and points to what that describes.
#define POINT_TO(NAME, N, DIMENSIONS, ARGUMENTS, DECLARATION, FIND) \
  subroutine NAME ARGUMENTS; \
    character(*), intent(in) :: name; \
    ELEMENT, pointer, intent(inout) :: x DIMENSIONS; \
    DECLARATION; \
    type holder; \
      ELEMENT, pointer :: x DIMENSIONS; \
    end type; \
    type(holder), target :: held; \
    integer(c_size_t) :: extents(N); \
    type(henson_array) :: array; \
    integer(c_int) :: found; \
    found = FIND; \
    if (found == 0) return; \
    extents = array%dimensions(N:1:-1)%extent; \
    call c_f_pointer(array%address, x, extents); \
    if (found /= strided) return; \
    held%x => x; \
    call set_strides(c_loc(held), array); \
    x => held%x; \
  end subroutine
#define POINT(NAME, N, DIMENSIONS) \
  POINT_TO(NAME, N, DIMENSIONS, (name, x), , c_load_elements(name, trimmed(name), CODE, N, array))
#define BLOCK(NAME, N, DIMENSIONS) \
  POINT_TO(NAME, N, DIMENSIONS, (name, x, block), integer block, load_block(name, CODE, BYTES, N, block, array))

  POINT(point2, 2, (:,:))
  POINT(point3, 3, (:,:,:))
  POINT(point4, 4, (:,:,:,:))
  POINT(point5, 5, (:,:,:,:,:))
  POINT(point6, 6, (:,:,:,:,:,:))
  POINT(point7, 7, (:,:,:,:,:,:,:))

  BLOCK(block1, 1, (:))
  BLOCK(block2, 2, (:,:))
  BLOCK(block3, 3, (:,:,:))
  BLOCK(block4, 4, (:,:,:,:))
  BLOCK(block5, 5, (:,:,:,:,:))
  BLOCK(block6, 6, (:,:,:,:,:,:))
  BLOCK(block7, 7, (:,:,:,:,:,:,:))

  ! An allocatable gets a copy.
#define COPY(NAME, POINTED, DIMENSIONS) \
  subroutine NAME(name, x); \
    character(*), intent(in) :: name; \
    ELEMENT, allocatable, intent(inout) :: x DIMENSIONS; \
    ELEMENT, pointer :: saved DIMENSIONS; \
    nullify (saved); \
    call POINTED(name, saved); \
    if (associated(saved)) x = saved; \
  end subroutine

  COPY(copy1, point1, (:))
  COPY(copy2, point2, (:,:))
  COPY(copy3, point3, (:,:,:))
  COPY(copy4, point4, (:,:,:,:))
  COPY(copy5, point5, (:,:,:,:,:))
  COPY(copy6, point6, (:,:,:,:,:,:))
  COPY(copy7, point7, (:,:,:,:,:,:,:))

end module

#undef NUMBERS
#undef ELEMENT
#undef BYTES
#undef CODE
