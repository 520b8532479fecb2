! Marks regions of a Fortran program for `truewatt run`. Compiled modules differ between compilers, so compile this
! file with your program, and link with -ltruewatt.
module truewatt
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_null_char
  implicit none
  private
  public :: truewatt_begin, truewatt_end, truewatt_begin_synced, truewatt_end_synced, truewatt_count

  interface
    subroutine c_begin(name) bind(c, name="truewatt_begin")
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_end(name) bind(c, name="truewatt_end")
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_begin_synced(name) bind(c, name="truewatt_begin_synced")
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_end_synced(name) bind(c, name="truewatt_end_synced")
      import :: c_char
      character(kind=c_char), intent(in) :: name(*)
    end subroutine
    subroutine c_count(name, unit, amount) bind(c, name="truewatt_count")
      import :: c_char, c_double
      character(kind=c_char), intent(in) :: name(*), unit(*)
      real(c_double), value :: amount
    end subroutine
  end interface

contains

  ! Of fixed length, so that no mark allocates.
  pure function terminated(text)
    character(len=*), intent(in) :: text
    character(kind=c_char, len=256) :: terminated
    integer :: length
    length = min(len_trim(text), 255)
    terminated(1:length) = text
    terminated(length + 1:length + 1) = c_null_char
  end function

  subroutine truewatt_begin(name)
    character(len=*), intent(in) :: name
    call c_begin(terminated(name))
  end subroutine

  subroutine truewatt_end(name)
    character(len=*), intent(in) :: name
    call c_end(terminated(name))
  end subroutine

  subroutine truewatt_begin_synced(name)
    character(len=*), intent(in) :: name
    call c_begin_synced(terminated(name))
  end subroutine

  subroutine truewatt_end_synced(name)
    character(len=*), intent(in) :: name
    call c_end_synced(terminated(name))
  end subroutine

  subroutine truewatt_count(name, unit, amount)
    character(len=*), intent(in) :: name, unit
    real(c_double), intent(in) :: amount
    call c_count(terminated(name), terminated(unit), amount)
  end subroutine
end module
