! henson_save and henson_load for one ELEMENT type, which henson.F90 sets.
module NUMBERS
  use henson_runtime
  implicit none
  private
  public :: henson_save, henson_load

  integer(c_size_t), parameter :: bytes = merge(4, 8, CODE == i32 .or. CODE == f32)

  interface henson_save
    module procedure save_any
  end interface

  interface henson_load
    module procedure load_scalar, point1, point2, point3, point4, point5, point6, point7
    module procedure copy1, copy2, copy3, copy4, copy5, copy6, copy7
  end interface

contains

  ! Lends the array, unless it is a section that no single stride describes: that is copied.
  subroutine save_any(name, x)
    character(*), intent(in) :: name
    ELEMENT, intent(in), target :: x(..)
    integer(c_int64_t) :: word
    integer(c_size_t) :: stride

    select rank (x)
    rank (0)
      word = transfer([x, x], word)
      if (bytes == 4) word = ibits(word, 0, 32)
      call store(name, raw_value(kind=CODE, bits=word), .false.)
      return
    rank (1)
      if (size(x) > 1) then
        stride = address(c_loc(x(2))) - address(c_loc(x(1)))
        if (stride > 0) then
          call store(name, raw_value(CODE, 1, address(c_loc(x(1))), bytes, size(x, kind=c_size_t), stride), .false.)
          return
        end if
      end if
    end select
    if (is_contiguous(x)) then
      call save_packed(name, x, .false.)
    else
      call pack_and_save(name, x)
    end if
  end subroutine

  subroutine pack_and_save(name, x)
    character(*), intent(in) :: name
    ELEMENT, intent(in) :: x(..)
    select rank (x)
#define PACKED(N) rank (N); call save_packed(name, (x), .true.)
    PACKED(1)
    PACKED(2)
    PACKED(3)
    PACKED(4)
    PACKED(5)
    PACKED(6)
    PACKED(7)
    rank default
      call refuse("`"//trim(name)//"` is a section of more than 7 dimensions")
    end select
  end subroutine

  subroutine save_packed(name, x, copy)
    character(*), intent(in) :: name
    ELEMENT, intent(in), target :: x(..)
    logical, intent(in) :: copy
    integer(c_size_t), target :: extents(15)
    extents(:rank(x)) = shape(x, c_size_t)
    call store(name, raw_value(CODE, rank(x), address(c_loc(x)), bytes, size(x, kind=c_size_t), bytes, c_loc(extents)), copy)
  end subroutine

  subroutine load_scalar(name, x)
    character(*), intent(in) :: name
    ELEMENT, intent(inout) :: x
    type(raw_value) :: raw
    raw = raw_value(kind=CODE)
    if (fetch(name, raw)) x = transfer(raw%bits, x)
  end subroutine

  ! An array of any rank loads with rank 1, as its elements in order.
  subroutine point1(name, x)
    character(*), intent(in) :: name
    ELEMENT, pointer, intent(inout) :: x(:)
    ELEMENT, pointer :: span(:)
    type(raw_value) :: raw
    integer(c_size_t) :: step
    raw = raw_value(kind=CODE, rank=1, size=bytes)
    if (.not. fetch(name, raw)) return
    if (raw%count <= 1) raw%stride = bytes
    step = raw%stride/bytes
    if (step < 1 .or. step*bytes /= raw%stride) call refuse("`"//trim(name)//"` has a stride that Fortran cannot follow")
    call c_f_pointer(transfer(raw%bits, c_null_ptr), span, [max(0_c_size_t, (raw%count - 1)*step + 1)])
    x => span(::step)
  end subroutine

#define POINT(NAME, N, DIMENSIONS) \
  subroutine NAME(name, x); \
    character(*), intent(in) :: name; \
    ELEMENT, pointer, intent(inout) :: x DIMENSIONS; \
    integer(c_size_t), pointer :: extents(:); \
    type(raw_value) :: raw; \
    raw = raw_value(kind=CODE, rank=N, size=bytes); \
    if (.not. fetch(name, raw)) return; \
    call c_f_pointer(raw%shape, extents, [N]); \
    call c_f_pointer(transfer(raw%bits, c_null_ptr), x, extents(:N)); \
  end subroutine

  POINT(point2, 2, (:,:))
  POINT(point3, 3, (:,:,:))
  POINT(point4, 4, (:,:,:,:))
  POINT(point5, 5, (:,:,:,:,:))
  POINT(point6, 6, (:,:,:,:,:,:))
  POINT(point7, 7, (:,:,:,:,:,:,:))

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
#undef CODE
