# Describes libweir to CMake, for the installed package and for a build from source alike.
# `names` lists the shared library, its soname, the file to link with and the static library or NO.
# Further arguments go to add_library.
function(_weir_import names libdir dlldir includedir static_libs)
  list(GET names 0 shared)
  list(GET names 1 soname)
  list(GET names 2 link_name)
  list(GET names 3 static)
  separate_arguments(static_libs)

  add_library(weir::weir SHARED IMPORTED ${ARGN})
  set_target_properties(weir::weir PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${includedir}")
  if(shared MATCHES "\\.dll$")
    set_target_properties(weir::weir PROPERTIES
      IMPORTED_LOCATION "${dlldir}/${shared}"
      IMPORTED_IMPLIB "${libdir}/${link_name}")
  else()
    if(shared MATCHES "\\.dylib$")
      set(soname "@rpath/${soname}")
    endif()
    set_target_properties(weir::weir PROPERTIES
      IMPORTED_LOCATION "${libdir}/${shared}"
      IMPORTED_SONAME "${soname}")
  endif()

  if(static)
    add_library(weir::weir_static STATIC IMPORTED ${ARGN})
    set_target_properties(weir::weir_static PROPERTIES
      IMPORTED_LOCATION "${libdir}/${static}"
      INTERFACE_INCLUDE_DIRECTORIES "${includedir}"
      INTERFACE_LINK_LIBRARIES "${static_libs}")
  endif()
endfunction()
