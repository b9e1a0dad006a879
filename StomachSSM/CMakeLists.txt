set(MODULE_NAME StomachSSM)

# Globbed, so that a new file cannot be left out of the installed module.
file(GLOB_RECURSE package_scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  StomachSSMLib/*.py stomach_ssm/*.py)
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  Resources/* stomach_ssm/data/* stomach_ssm/*.jinja)

slicerMacroBuildScriptedModule(
  NAME ${MODULE_NAME}
  SCRIPTS ${MODULE_NAME}.py ${package_scripts}
  RESOURCES ${resources}
  WITH_GENERIC_TESTS
  )

SlicerMacroBuildScriptedCLI(NAME StomachSSMBatch)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT ${MODULE_NAME}.py)
endif()
