# The puppet API as the target Henson::henson, for a program that is built to run by itself.
if(NOT TARGET Henson::henson)
  get_filename_component(_henson_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(Henson::henson STATIC IMPORTED)
  set_target_properties(
    Henson::henson PROPERTIES IMPORTED_LOCATION "${_henson_prefix}/lib/libhenson.a"
                              INTERFACE_INCLUDE_DIRECTORIES "${_henson_prefix}/include")
  unset(_henson_prefix)
endif()
