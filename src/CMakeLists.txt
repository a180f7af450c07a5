find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(xsimd REQUIRED)

function(nybble_library target alias)
  nybble_sources(sources ${ARGN})
  add_library(${target} STATIC ${sources})
  add_library(nybble::${alias} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${alias})
  target_compile_features(${target} PUBLIC cxx_std_20)
  target_include_directories(${target}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
endfunction()

nybble_library(nybble nybble core formats formats/gguf backends backends/cpu
               backends/cpu/attention tensor ops autodiff)
target_link_libraries(nybble PRIVATE Threads::Threads)
target_compile_definitions(nybble PRIVATE NYBBLE_VERSION="${PROJECT_VERSION}")

# Compiles the inner loops for one instruction set. One that has no sources in its own folder adds
# only dot products to another, and gets only the loops that use them.
function(nybble_isa isa)
  nybble_sources(sources backends/cpu/isa/${isa})
  if(sources)
    nybble_sources(sources backends/cpu/isa backends/cpu/isa/${isa})
  endif()
  nybble_sources(integer_sources backends/cpu/isa/integer)
  add_library(nybble_${isa} OBJECT ${sources} ${integer_sources})
  target_include_directories(nybble_${isa} PRIVATE . backends/cpu/isa/${isa} ${PROJECT_SOURCE_DIR}/include)
  # The linker keeps one copy of an inline function, which may be this instruction set's. So xsimd
  # gets a namespace for each, and the small shared functions are inlined even in a debug build.
  target_compile_definitions(nybble_${isa} PRIVATE NYBBLE_ISA=${isa} xsimd=xsimd_${isa})
  if(NYBBLE_SANITIZE)
    # Instrumented code takes several times as long to unroll.
    target_compile_options(nybble_${isa} PRIVATE -O1)
  else()
    target_compile_options(nybble_${isa} PRIVATE -O3)
  endif()
  target_compile_options(nybble_${isa} PRIVATE ${ARGN})
  target_link_libraries(nybble_${isa} PRIVATE xsimd)
  target_sources(nybble PRIVATE $<TARGET_OBJECTS:nybble_${isa}>)
endfunction()

nybble_isa(portable)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  nybble_isa(avx2 -mavx2 -mfma -mf16c)
  nybble_isa(avx_vnni -mavx2 -mfma -mf16c)
  # GCC 12 warns falsely inside its own AVX-512 intrinsics.
  nybble_isa(avx512 -mavx512f -mavx512cd -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mfma -mf16c
             -Wno-uninitialized)
  if(NYBBLE_EMULATE_VNNI)
    target_compile_definitions(nybble_avx_vnni PRIVATE NYBBLE_EMULATE_VNNI)
    target_compile_definitions(nybble_avx512 PRIVATE NYBBLE_EMULATE_VNNI)
    target_compile_options(nybble_avx512 PRIVATE -mno-avx512vnni)
    set_source_files_properties(core/isa.cpp PROPERTIES COMPILE_DEFINITIONS NYBBLE_EMULATE_VNNI)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  nybble_isa(dotprod -march=armv8.2-a+dotprod)
  nybble_isa(i8mm -march=armv8.2-a+dotprod+i8mm)
endif()

if(NYBBLE_KERNEL_TESTS_ONLY)
  nybble_sources(sources io)
  list(FILTER sources EXCLUDE REGEX "/zip_(reader|writer)\\.cpp$")
  target_sources(nybble PRIVATE ${sources} backends/cuda/absent.cpp backends/webgpu/absent.cpp)
  return()
endif()

find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(NYBBLE_ZIP REQUIRED IMPORTED_TARGET libzip>=1.7)
nybble_sources(sources graph io nn)
target_sources(nybble PRIVATE ${sources})
target_link_libraries(nybble PRIVATE Iconv::Iconv PkgConfig::NYBBLE_ZIP)

if(NYBBLE_MPI)
  pkg_check_modules(NYBBLE_MPI_LIBRARY IMPORTED_TARGET ompi-c)
endif()
if(NYBBLE_MPI AND NYBBLE_MPI_LIBRARY_FOUND)
  # Debian's links lead to the system's own folder. Naming theirs would give the Python module a run
  # path, and with one it would load another C++ library than conda's PyTorch needs.
  list(GET NYBBLE_MPI_LIBRARY_LINK_LIBRARIES 0 mpi_link)
  file(REAL_PATH ${mpi_link} mpi_library)
  set_target_properties(PkgConfig::NYBBLE_MPI_LIBRARY PROPERTIES INTERFACE_LINK_LIBRARIES ${mpi_library})
  target_link_libraries(nybble PRIVATE PkgConfig::NYBBLE_MPI_LIBRARY)
  set_source_files_properties(nn/transport.cpp PROPERTIES
    COMPILE_DEFINITIONS "NYBBLE_MPI;OMPI_SKIP_MPICXX")
endif()

add_subdirectory(backends/cuda)
add_subdirectory(backends/webgpu)

if(NYBBLE_BUILD_LM)
  find_package(CURL REQUIRED)
  pkg_check_modules(NYBBLE_UNICODE REQUIRED IMPORTED_TARGET libpcre2-8 libutf8proc)

  nybble_library(nybble_lm lm text text/jinja lm lm/hub lm/layouts lm/export
                 lm/finetune lm/measure lm/quantize lm/models)
  target_link_libraries(nybble_lm PUBLIC nybble PRIVATE CURL::libcurl PkgConfig::NYBBLE_UNICODE)
endif()
