package freight.depot

inline fun doubled(number: Int): Int {
    val result = number * 2
    return result // DOUBLED
}
