# Sets WERROR_CFLAGS and SANITIZER_CFLAGS. They stay out of CFLAGS, which is the user's.
AC_DEFUN([TUTTI_CHECK_FLAGS], [
  AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make every warning an error])])
  AS_IF([test "x$enable_werror" = xyes], [WERROR_CFLAGS=-Werror])
  AC_SUBST([WERROR_CFLAGS])

  AC_ARG_ENABLE([sanitizer],
    [AS_HELP_STRING([--enable-sanitizer=LIST],
      [build with -fsanitize=LIST: "address,undefined" (the default) or "thread"])],
    [], [enable_sanitizer=no])
  AS_IF([test "x$enable_sanitizer" = xyes], [enable_sanitizer=address,undefined])
  AS_IF([test "x$enable_sanitizer" != xno], [
    SANITIZER_CFLAGS="-fsanitize=$enable_sanitizer -fno-sanitize-recover=all -fno-omit-frame-pointer"
    AC_DEFINE([TT_ENABLE_ASSERTIONS], [1], [Define to check the contracts that TT_ASSERT states.])
    saved_CFLAGS=$CFLAGS
    CFLAGS="$CFLAGS $SANITIZER_CFLAGS"
    AC_LINK_IFELSE([AC_LANG_PROGRAM], [],
      [AC_MSG_ERROR([$CC cannot link a program with -fsanitize=$enable_sanitizer])])
    CFLAGS=$saved_CFLAGS])
  AC_SUBST([SANITIZER_CFLAGS])

  # UCX's memory hooks crash under ThreadSanitizer.
  AS_CASE([$enable_sanitizer], [*thread*], [SANITIZER_ENVIRONMENT=UCX_MEM_EVENTS=no])
  AC_SUBST([SANITIZER_ENVIRONMENT])
])
