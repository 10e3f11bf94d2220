# A user's project, for the packaging checks: the same four programs as CMakeLists.txt makes.

project('consumer', 'c', 'cpp', default_options: ['cpp_std=c++17'])

foreach language : ['c', 'cpp']
  executable(language + '-shared', 'main.' + language, dependencies: dependency('weir'))
  executable(language + '-static', 'main.' + language, dependencies: dependency('weir', static: true))
endforeach
