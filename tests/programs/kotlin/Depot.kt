@file:JvmName("Yard")

package freight.depot

import kotlin.coroutines.*

val TARE = 40

class Crate(val label: String, var kilos: Int) {
    internal fun load(more: Int): Int {
        kilos += more // LOAD
        return kilos
    }

    companion object {
        @JvmStatic
        fun empty(label: String): Crate {
            return Crate(label, TARE) // EMPTY
        }
    }
}

@JvmOverloads
fun fee(kilos: Int, rate: Int = 3): Int {
    val cents = kilos * rate
    return cents // FEE
}

fun Crate.describe(prefix: String): String {
    val (name, weight) = label to kilos
    return "$prefix$name $weight" // DESCRIBE
}

var parked: Continuation<Int>? = null

suspend fun scale(): Int = suspendCoroutine { parked = it }

suspend fun weigh(crate: Crate): Int {
    val tare = TARE
    val gross = scale() + crate.kilos // WEIGH
    return gross - tare // NET
}

fun each(amounts: List<Int>, action: (Int) -> Unit) {
    for (amount in amounts) action(amount)
}

fun main(arguments: Array<String>) {
    val crate = Crate.empty("nuts")
    val amounts = listOf(5, 60, 700)
    var sum = 0
    each(amounts) { amount -> sum += crate.load(amount) } // LAMBDA
    val heavy = amounts.filter { it > 50 } // INLINED
    val twice = doubled(fee(sum)) + doubled(heavy.size)
    println(crate.describe("> ") + " " + twice) // PRINT
    suspend { weigh(crate) }.startCoroutine(Continuation(EmptyCoroutineContext) { println(it) })
    parked!!.resume(1000)
    if (arguments.isNotEmpty()) amounts.forEach { println(sum / (it - 60)) } // DIVIDE
}
