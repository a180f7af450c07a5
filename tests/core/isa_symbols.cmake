# Fails if an object in OBJECTS, compiled for instruction set ISA, exports code whose name does not
# hold that of the instruction set. The linker keeps one copy of such a function for all callers,
# and this copy would crash a processor without those instructions.

execute_process(COMMAND ${NM} --defined-only --extern-only ${OBJECTS}
                OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " [TW] [^\n]+" functions "${listing}")
if(NOT functions)
  message(FATAL_ERROR "${NM} found no function in ${OBJECTS}")
endif()
list(FILTER functions EXCLUDE REGEX "${ISA}|__clang_call_terminate")
if(functions)
  list(JOIN functions "\n" names)
  message(FATAL_ERROR "Compiled for ${ISA}, but shared with other code:\n${names}")
endif()
