if(NOT NYBBLE_CUDA)
  target_sources(nybble PRIVATE absent.cpp)
  return()
endif()

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.cu)
add_library(nybble_cuda OBJECT discover.cpp gpu.cpp staging.cpp nvidia/driver.cpp ${kernels})
target_link_libraries(nybble_cuda PRIVATE nybble_nvidia)
target_sources(nybble PRIVATE $<TARGET_OBJECTS:nybble_cuda>)
# It loads the driver at the first call, so a program also runs where there is none.
target_link_libraries(nybble PRIVATE CUDA::cudart_static)
