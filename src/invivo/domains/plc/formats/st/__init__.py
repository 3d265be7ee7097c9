"""IEC 61131-3 Structured Text, with what CODESYS, TwinCAT, Beremiz and SIMOTION add to it."""
