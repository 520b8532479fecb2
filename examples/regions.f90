! gfortran PREFIX/include/truewatt/truewatt.f90 regions.f90 -ltruewatt && truewatt run -- ./a.out
program regions
  use truewatt
  implicit none
  integer, parameter :: n = 600
  real(8), allocatable :: a(:, :), b(:, :)

  allocate (a(n, n))
  call random_number(a)
  call truewatt_begin("matmul")
  b = matmul(a, a)
  call truewatt_count("matmul", "flop", 2d0*n**3)
  call truewatt_end("matmul")
  print *, sum(b)
end program
