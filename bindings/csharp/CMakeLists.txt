cmake_minimum_required(VERSION 3.25)
project(rnn_c_csharp LANGUAGES C CXX)

include(../swig/glue.cmake)
rnn_add_glue(rnn_c_csharp csharp -module Native -namespace RnnC -dllimport rnn_c_csharp
    -DSWIG_CSHARP_NO_EXCEPTION_HELPER -DSWIG_CSHARP_NO_STRING_HELPER)
