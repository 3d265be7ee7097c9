// Threads that fight over locks and never deadlock. It is also compiled as C++, with more kinds.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
int queued;

void work(void) { usleep(50); }

void *in_order(void *unused) {
    for (;;) {
        pthread_mutex_lock(&first);
        pthread_mutex_lock(&second);
        work();
        pthread_mutex_unlock(&second);
        pthread_mutex_unlock(&first);
    }
}

void *backing_off(void *unused) {
    for (;;) {
        pthread_mutex_lock(&second);
        if (pthread_mutex_trylock(&first) != 0) {
            pthread_mutex_unlock(&second);
            pthread_mutex_lock(&first);
            pthread_mutex_lock(&second);
        }
        work();
        pthread_mutex_unlock(&first);
        pthread_mutex_unlock(&second);
    }
}

void *timing_out(void *unused) {
    for (;;) {
        struct timespec soon;
        pthread_mutex_lock(&second);
        clock_gettime(CLOCK_REALTIME, &soon);
        soon.tv_nsec += soon.tv_nsec < 999000000 ? 500000 : 0;
        if (pthread_mutex_timedlock(&first, &soon) == 0) pthread_mutex_unlock(&first);
        pthread_mutex_unlock(&second);
        work();
    }
}

void let_go(pthread_mutex_t *lock) { pthread_mutex_unlock(lock); }

void *one_after_the_other(void *unused) {
    for (;;) {
        pthread_mutex_lock(&second);
        let_go(&second);
        pthread_mutex_lock(&first);
        work();
        let_go(&first);
    }
}

void *reading_then_writing(void *unused) {
    for (;;) {
        pthread_rwlock_rdlock(&table);
        work();
        pthread_rwlock_unlock(&table);
        pthread_rwlock_wrlock(&table);
        pthread_mutex_lock(&first);
        pthread_mutex_unlock(&first);
        pthread_rwlock_unlock(&table);
    }
}

void *taking_turns(void *parity) {
    for (;;) {
        pthread_mutex_lock(&queue);
        while (queued % 2 != (parity != NULL)) pthread_cond_wait(&changed, &queue);
        queued = !queued;
        pthread_cond_broadcast(&changed);
        work();
        pthread_mutex_unlock(&queue);
    }
}

#ifdef __cplusplus
#include <mutex>
#include <shared_mutex>

std::shared_mutex prices;
std::mutex left, right;

void *with_guards(void *turned) {
    for (;;) {
        std::shared_lock reading(prices);
        work();
        reading.unlock();
        std::unique_lock writing(prices);
        std::scoped_lock both(turned ? left : right, turned ? right : left);
        work();
    }
}
#endif

int main(void) {
    void *(*kinds[])(void *) = {
        in_order, backing_off, timing_out, one_after_the_other, reading_then_writing, taking_turns,
#ifdef __cplusplus
        with_guards,
#endif
    };
    pthread_t thread;
    for (unsigned i = 0; i < 2 * sizeof kinds / sizeof *kinds; i++)
        pthread_create(&thread, NULL, kinds[i / 2], i % 2 ? &queued : NULL);
    puts("ready");
    fflush(stdout);
    return pthread_join(thread, NULL);
}
