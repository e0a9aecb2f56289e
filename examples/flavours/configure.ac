AC_INIT([scale], [1.0])
AC_PROG_CC
AC_ARG_WITH([gpu], [AS_HELP_STRING([--with-gpu=TARGET], [build for this AMD GPU])], [], [with_gpu=no])
AC_SUBST([GPU], [$with_gpu])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
