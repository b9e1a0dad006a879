# A stand-in for Slicer's build tree. Like Slicer's macros, these install only what they are given.
set(Slicer_USE_FILE ${CMAKE_CURRENT_LIST_DIR}/Nothing.cmake)
set(Slicer_EXTENSION_GENERATE_CONFIG ${Slicer_USE_FILE})
set(Slicer_EXTENSION_CPACK ${Slicer_USE_FILE})

function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(GIVEN "WITH_GENERIC_TESTS" "NAME" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file IN LISTS GIVEN_SCRIPTS GIVEN_RESOURCES)
    get_filename_component(folder ${file} DIRECTORY)
    install(FILES ${file} DESTINATION lib/Slicer/qt-scripted-modules/${folder})
  endforeach()
endfunction()

function(SlicerMacroBuildScriptedCLI)
  cmake_parse_arguments(GIVEN "" "NAME" "" ${ARGN})
  install(FILES ${GIVEN_NAME}.py ${GIVEN_NAME}.xml DESTINATION lib/Slicer/cli-modules)
endfunction()
