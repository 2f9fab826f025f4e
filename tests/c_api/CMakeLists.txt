# Plain C against the shared library, as users link it.
add_executable(test_c_api matmul_attention_test.c)
target_link_libraries(test_c_api PRIVATE tilewright)
set_target_properties(test_c_api PROPERTIES C_STANDARD 99)
add_test(NAME c_api COMMAND test_c_api)
