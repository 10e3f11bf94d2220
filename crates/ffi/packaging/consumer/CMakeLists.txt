# A user's project, for the packaging checks: a C and a C++ program, with each library.
# It fetches Weir from WEIR_GIT_URL if that is set, and otherwise finds version WEIR_WANTED.

cmake_minimum_required(VERSION 3.14...3.31)
project(consumer C CXX)

if(WEIR_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(weir GIT_REPOSITORY "${WEIR_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(weir)
else()
  find_package(weir ${WEIR_WANTED} REQUIRED)
endif()

set(CMAKE_CXX_STANDARD 17)
foreach(language c cpp)
  add_executable(${language}-shared main.${language})
  target_link_libraries(${language}-shared PRIVATE weir::weir)
  add_executable(${language}-static main.${language})
  target_link_libraries(${language}-static PRIVATE weir::weir_static)
endforeach()
