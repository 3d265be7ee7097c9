"""易语言 (EPL) projects: the `.e` and `.ec` files, their code, and its text form."""
