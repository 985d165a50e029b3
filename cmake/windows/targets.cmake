# What every target needs on Windows, where the compiler is MinGW's GCC.

add_compile_definitions(_WIN32_WINNT=0x0A00 WIN32_LEAN_AND_MEAN _FILE_OFFSET_BITS=64)
# A unity build has more sections than a plain object file can hold.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-Wa,-mbig-obj>)
# GCC would count on the registers that an inline function leaves alone, though on Windows the linker
# may take that function from another file, where it uses others.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-ipa-ra>)
# MinGW's runtime goes inside, so that nothing is needed but what Windows has.
add_link_options(-static)

# A program that links this has UTF-8 in its arguments, and in the C library's names of files.
enable_language(RC)
add_library(rnn_utf8_manifest OBJECT ${CMAKE_CURRENT_LIST_DIR}/utf8.rc)
