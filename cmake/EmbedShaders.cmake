# Writes OUTPUT, a C++ source that holds every .wgsl file under FOLDER.

file(GLOB_RECURSE names RELATIVE ${FOLDER} ${FOLDER}/*.wgsl)
set(rows "")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} text)
  string(APPEND rows "      {\"${name}\", R\"wgsl(${text})wgsl\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"backends/webgpu/shader_files.h\"

std::span<const nybble::webgpu::ShaderFile> nybble::webgpu::shader_files() {
  static constexpr ShaderFile kFiles[] = {
${rows}  };
  return kFiles;
}
")
