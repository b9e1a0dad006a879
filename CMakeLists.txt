cmake_minimum_required(VERSION 3.20.6...3.22.6 FATAL_ERROR)

project(StomachSSM)

set(StomachSSM_FILES_URL "file://${CMAKE_CURRENT_SOURCE_DIR}" CACHE STRING
  "Where this repository's files can be read; a package for the Extensions Index needs a web address")

set(EXTENSION_HOMEPAGE "${StomachSSM_FILES_URL}/README.md")
set(EXTENSION_CONTRIBUTORS "The StomachSSM contributors")
set(EXTENSION_DESCRIPTION "Fit a statistical shape model to a segmented stomach, explore its modes and annotate landmarks. For non-commercial research; not a medical device.")
set(EXTENSION_ICONURL "${StomachSSM_FILES_URL}/Resources/StomachSSM.png")
set(EXTENSION_SCREENSHOTURLS "${StomachSSM_FILES_URL}/Resources/Screenshots/fit.png ${StomachSSM_FILES_URL}/Resources/Screenshots/sleeve.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(StomachSSM)
add_subdirectory(StomachSSMGenerator)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
