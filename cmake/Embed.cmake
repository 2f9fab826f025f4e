include_guard()

# tilewright_embed(TARGET NAME FOLDER FILES...) lets the target hold text files, so that the
# installed program needs none beside it. `#include "NAME.inc"` expands to one
# `{"path", "content"},` for each file, with paths relative to FOLDER.
function(tilewright_embed target name folder)
  set(entries "")
  foreach(path IN LISTS ARGN)
    file(READ ${folder}/${path} content)
    string(APPEND entries "{\"${path}\", R\"tw_embedded(${content})tw_embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${path})
  endforeach()
  set(output ${PROJECT_BINARY_DIR}/embedded/${name}.inc)
  file(WRITE ${output}.new "${entries}")
  file(COPY_FILE ${output}.new ${output} ONLY_IF_DIFFERENT)
  target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/embedded)
endfunction()
