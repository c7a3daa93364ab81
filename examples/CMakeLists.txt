cmake_minimum_required(VERSION 3.18)
project(matmul C)

find_program(TUNE tune REQUIRED)
find_package(OpenMP REQUIRED)

# Adds NAME.c to the target as NAME.recipe.yaml transforms it, and puts NAME_tuned.h on its include path.
function(target_tuned_source target name)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name})
  set(tuned ${CMAKE_CURRENT_BINARY_DIR}/${name}_tuned)
  add_custom_command(
    OUTPUT ${tuned}.c ${tuned}.h
    COMMAND ${TUNE} apply ${source}.c --recipe ${source}.recipe.yaml -o ${tuned}.c --header ${tuned}.h
    DEPENDS ${source}.c ${source}.recipe.yaml
    VERBATIM)
  # The flags of the recipe's `build` line.
  set_property(SOURCE ${tuned}.c PROPERTY COMPILE_OPTIONS
    -O2 -ftree-vectorize -march=native -fno-math-errno -ffp-contract=fast)
  target_sources(${target} PRIVATE ${tuned}.c ${tuned}.h)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(${target} PRIVATE OpenMP::OpenMP_C m)
endfunction()

add_executable(main main.c)
target_tuned_source(main matmul)
