AC_PREREQ([2.69])
AC_INIT([hotmesh], [0.2.0])
AC_CONFIG_SRCDIR([common/include/hotmesh.h])
AC_CONFIG_AUX_DIR([.build-aux])
AC_CONFIG_MACRO_DIRS([.build-aux/m4])
AC_CONFIG_HEADERS([autoconf.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-pax])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_AWK
AM_PROG_AR
LT_INIT([disable-static])

m4_ifndef([PKG_CHECK_MODULES], [m4_fatal([pkg-config is needed to generate configure])])
PKG_PROG_PKG_CONFIG

dnl HM_REQUIRE(PREFIX, MODULE, DEBIAN-PACKAGE)
AC_DEFUN([HM_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [],
    [AC_MSG_ERROR([$2 was not found; on Debian, install $3])])])

HM_REQUIRE([HIREDIS], [hiredis >= 0.14], [libhiredis-dev])
HM_REQUIRE([OPENSSL], [openssl >= 1.1.1], [libssl-dev])
HM_REQUIRE([LIBCONFIG], [libconfig >= 1.5], [libconfig-dev])
HM_REQUIRE([CURL], [libcurl >= 7.66], [libcurl4-openssl-dev])
HM_REQUIRE([JSON_C], [json-c >= 0.15], [libjson-c-dev])
HM_REQUIRE([YAML], [yaml-0.1], [libyaml-dev])
HM_REQUIRE([PCRE2], [libpcre2-16], [libpcre2-dev])
HM_REQUIRE([LIBPQ], [libpq >= 13], [libpq-dev])
HM_REQUIRE([MHD], [libmicrohttpd >= 0.9.71], [libmicrohttpd-dev])
HM_REQUIRE([GNUTLS], [gnutls >= 3.6], [libgnutls28-dev])

dnl libunistring has no pkg-config file.
AC_CHECK_HEADER([uninorm.h], [],
    [AC_MSG_ERROR([libunistring was not found; on Debian, install libunistring-dev])])
AC_SUBST([UNISTRING_LIBS], [-lunistring])

PKG_CHECK_MODULES([SYSTEMD], [libsystemd],
    [AC_DEFINE([HAVE_LIBSYSTEMD], [1], [Define if the supervisor can call sd_notify.])],
    [AC_MSG_WARN([libsystemd was not found, so the supervisor cannot run in a unit with Type=notify; on Debian, install libsystemd-dev])])

AC_PATH_PROG([LOWDOWN], [lowdown])
AS_IF([test -z "$LOWDOWN"],
    [AC_MSG_WARN([lowdown was not found, so the man pages are left out; on Debian, install lowdown])])
AM_CONDITIONAL([HAVE_LOWDOWN], [test -n "$LOWDOWN"])

PKG_CHECK_MODULES([CHECK], [check >= 0.12], [have_check=yes], [have_check=no
    AC_MSG_WARN([Check was not found, so the unit tests are left out; on Debian, install check])])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_ENABLE([sanitizers],
    [AS_HELP_STRING([--enable-sanitizers], [build with AddressSanitizer and UBSan])])
AS_IF([test "$enable_sanitizers" = yes],
    [SANITIZER_FLAGS="-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer"])
AC_SUBST([SANITIZER_FLAGS])

AC_ARG_ENABLE([crash-points],
    [AS_HELP_STRING([--enable-crash-points], [for tests only: let a test make a process crash at a chosen write])])
AS_IF([test "$enable_crash_points" = yes], [CRASH_POINTS=1], [CRASH_POINTS=0])
AC_SUBST([CRASH_POINTS])
AC_CONFIG_FILES([crash_points.h:common/base/crash_points.h.in])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_FLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla"
WARNING_FLAGS="$WARNING_FLAGS -Wformat-security"
AS_IF([test "$enable_werror" = yes], [WARNING_FLAGS="$WARNING_FLAGS -Werror"])
AC_SUBST([WARNING_FLAGS])

dnl HM_HARDEN(VARIABLE, FLAG, [PROLOGUE]): adds the flag if it causes no warning or error.
AC_DEFUN([HM_HARDEN], [AC_MSG_CHECKING([whether to use $2])
    saved_cflags=$CFLAGS
    CFLAGS="$CFLAGS -Werror $2"
    AC_LINK_IFELSE([AC_LANG_SOURCE([[$3
        int main(void) { return 0; }]])],
        [$1="$$1 $2"; AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])])
    CFLAGS=$saved_cflags])

AC_ARG_ENABLE([hardening],
    [AS_HELP_STRING([--disable-hardening], [leave hardening to your own CFLAGS and LDFLAGS])])
AS_IF([test "$enable_hardening" != no], [
    HM_HARDEN([HARDENING_CFLAGS], [-fstack-protector-strong])
    HM_HARDEN([HARDENING_CFLAGS], [-fstack-clash-protection])
    HM_HARDEN([HARDENING_CFLAGS], [-fcf-protection])
    dnl If CFLAGS already sets a level, this check fails as a redefinition, and that level is kept.
    AS_IF([test "$enable_sanitizers" != yes],
        [HM_HARDEN([HARDENING_CFLAGS], [-D_FORTIFY_SOURCE=2], [[
#ifndef __OPTIMIZE__
#error it needs the optimizer
#endif]])])
    HM_HARDEN([HARDENING_LDFLAGS], [-Wl,-z,relro,-z,now])])
AC_SUBST([HARDENING_CFLAGS])
AC_SUBST([HARDENING_LDFLAGS])

dnl The completions are made by running the programs.
AM_CONDITIONAL([NATIVE], [test "$cross_compiling" != yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
