# Lets a CMake project take Weir in with FetchContent or add_subdirectory, and link weir::weir or
# weir::weir_static. Cargo does the building. To install Weir, use `make install`.
# To cross-compile, also set WEIR_RUST_TARGET.

cmake_minimum_required(VERSION 3.14...3.31)

file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version}")
project(weir VERSION ${version} LANGUAGES C)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS Cargo.toml)

set(WEIR_PROFILE release CACHE STRING "The cargo profile that builds Weir: release or dev")
set(WEIR_RUST_TARGET "$ENV{CARGO_BUILD_TARGET}" CACHE STRING "Rust's name for the system to build for")
find_program(WEIR_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin" NO_CMAKE_FIND_ROOT_PATH)
if(NOT WEIR_CARGO)
  message(FATAL_ERROR "Weir needs cargo. Install Rust 1.85 or later, or set WEIR_CARGO.")
endif()

set(target_dir "$ENV{CARGO_TARGET_DIR}")
if(NOT target_dir)
  set(target_dir "${PROJECT_BINARY_DIR}/cargo")
endif()
get_filename_component(rust_bin "${WEIR_CARGO}" DIRECTORY)

# The compiler, with the flags that say which system it compiles for.
separate_arguments(cc UNIX_COMMAND "${CMAKE_C_COMPILER_ARG1} ${CMAKE_C_FLAGS}")
list(FILTER cc INCLUDE REGEX "^(-m|--target=|--sysroot=)")
if(CMAKE_C_COMPILER_TARGET AND CMAKE_C_COMPILER_ID MATCHES Clang)
  list(APPEND cc "--target=${CMAKE_C_COMPILER_TARGET}")
endif()
if(CMAKE_SYSROOT)
  list(APPEND cc "--sysroot=${CMAKE_SYSROOT}")
endif()
string(JOIN " " cc "${CMAKE_C_COMPILER}" ${cc})

set(with_rust "${CMAKE_COMMAND}" -E env --unset=CARGO_BUILD_TARGET "CC=${cc}" "CARGO_TARGET_DIR=${target_dir}")
if(NOT CMAKE_HOST_WIN32)
  list(APPEND with_rust "PATH=${rust_bin}:$ENV{PATH}")
endif()
if(WEIR_RUST_TARGET)
  list(APPEND with_rust "CARGO_BUILD_TARGET=${WEIR_RUST_TARGET}")
endif()

# Sets `variable` to what a line of shell prints, in which the names of scripts/platform.sh are set.
function(_weir_ask variable line)
  execute_process(COMMAND ${with_rust} sh -c ". scripts/common.sh && . scripts/platform.sh && ${line}"
    WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
    OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE
    RESULT_VARIABLE failed)
  if(failed)
    message(FATAL_ERROR "Weir could not run sh and rustc for this target. Try: rustup target add ${WEIR_RUST_TARGET}")
  endif()
  set(${variable} "${output}" PARENT_SCOPE)
endfunction()

_weir_ask(rust_cfg [[rustc --print cfg ${CARGO_BUILD_TARGET:+--target "$CARGO_BUILD_TARGET"}]])
math(EXPR bits "8 * ${CMAKE_SIZEOF_VOID_P}")
if((NOT WEIR_RUST_TARGET AND (CMAKE_CROSSCOMPILING
      OR (CMAKE_OSX_ARCHITECTURES AND NOT CMAKE_OSX_ARCHITECTURES STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)))
    OR NOT rust_cfg MATCHES "target_pointer_width=\"${bits}\"")
  message(FATAL_ERROR "Rust would build Weir for another system than the C compiler's. Set WEIR_RUST_TARGET "
    "to Rust's name for that one, such as aarch64-unknown-linux-gnu: see `rustc --print target-list`.")
endif()
_weir_ask(names [[echo "$names"]])
_weir_ask(static_libs scripts/static-libs.sh)

set(libdir "${PROJECT_BINARY_DIR}/lib")
set(libraries ${names})
list(REMOVE_ITEM libraries NO)
list(REMOVE_DUPLICATES libraries)
list(TRANSFORM libraries PREPEND "${libdir}/")
file(GLOB_RECURSE sources crates/*.rs crates/*.toml)
add_custom_command(OUTPUT ${libraries}
  COMMAND ${with_rust} sh scripts/build-lib.sh "${WEIR_PROFILE}" "${libdir}"
  DEPENDS ${sources} Cargo.toml Cargo.lock scripts/build-lib.sh scripts/seal-archive.sh
  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}"
  COMMENT "Building libweir with cargo"
  USES_TERMINAL VERBATIM)
add_custom_target(weir_cargo ALL DEPENDS ${libraries})

include(crates/ffi/packaging/weir-targets.cmake)
_weir_import("${names}" "${libdir}" "${libdir}" "${PROJECT_SOURCE_DIR}/include" "${static_libs}" GLOBAL)
add_dependencies(weir::weir weir_cargo)
if(TARGET weir::weir_static)
  add_dependencies(weir::weir_static weir_cargo)
endif()
