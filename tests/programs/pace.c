// Serves for as long as it is told. Only `step_peek` is both hot and without room for a hook.
#include <stdio.h>
#include <stdlib.h>

// Each of the first three is shorter than a jump, and is followed at once by the next.
__asm__(".text\n"
        ".macro function name\n .globl \\name\n .type \\name, @function\n \\name:\n .endm\n"
        ".balign 16\n"
        "function step_and_never_anything_else\n ret\n .size step_and_never_anything_else, 1\n"
        "function step_peek\n mov %edi, %eax\n ret\n .size step_peek, 3\n"
        "function step_rare\n lea 1(%rdi), %eax\n ret\n .size step_rare, 4\n"
        "function after_them\n nop\n nop\n nop\n nop\n nop\n nop\n nop\n ret\n .size after_them, 8\n"
        // These can all have a hook.
        ".balign 16\n"
        "function moved_tiny\n mov %edi, %eax\n ret\n .size moved_tiny, 3\n .balign 16\n"
        "function moved_jump\n jmp moved_tiny\n .size moved_jump, .-moved_jump\n .balign 16\n"
        "function moved_branch\n test %edi, %edi\n js 1f\n mov %edi, %eax\n ret\n"
        "1: xor %eax, %eax\n ret\n .size moved_branch, .-moved_branch\n .balign 16\n"
        "function moved_store\n addl $7, total(%rip)\n mov total(%rip), %eax\n ret\n"
        ".size moved_store, .-moved_store\n .balign 16\n"
        "function moved_call\n push %rax\n call moved_tiny\n pop %rcx\n inc %eax\n ret\n"
        ".size moved_call, .-moved_call\n .balign 16\n");

int step_peek(int), step_rare(int);
int moved_jump(int), moved_branch(int), moved_store(void), moved_call(int);
int total;

__attribute__((noipa)) long step_serve(long count) {
    long sum = 0;
    while (count--) sum += step_peek(2);
    return sum + step_rare(0);
}

int main(void) {
    char line[40];
    for (puts("ready"); !fflush(stdout) && fgets(line, sizeof line, stdin);) {
        if (line[0] != 'm') printf("%ld\n", step_serve(atol(line)));
        else printf("%d %d %d %d %d\n", moved_jump(3), moved_branch(4), moved_branch(-4), moved_store(), moved_call(8));
    }
}
