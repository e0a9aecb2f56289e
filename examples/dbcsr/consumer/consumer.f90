! Linked, never run: the multiplication pulls the library's GPU code into the program.
program consumer
   use dbcsr_api, only: dbcsr_multiply, dbcsr_type
   implicit none
   type(dbcsr_type) :: left, right, result

   call dbcsr_multiply('N', 'N', 1.0d0, left, right, 0.0d0, result)
end program consumer
